// Emscripten 3.1.6 takes fetch for a sign of the web, and gives it a path.
delete globalThis.fetch;
