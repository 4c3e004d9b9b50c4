// Patterns are relative to the repository's root, from which .ci/lint-js runs ESLint.
import js from "@eslint/js";
import html from "eslint-plugin-html";
import globals from "globals";

export default [
  { ignores: [".cache/", "**/*.generated.*"] },
  js.configs.recommended,
  {
    // The agent runs in Node, in pages and in workers.
    languageOptions: { ecmaVersion: 2025, globals: { ...globals.node, ...globals.browser, ...globals.worker } },
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" },
  },
  { files: ["**/*.html"], plugins: { html } },
];
