// A dedicated or a shared worker.
import { hold, holdTwice, takeOver } from './heap.js';

function serve(port) {
  port.onmessage = async ({ data: { size, nested, module, shared, channel } }) => {
    if (channel) return serve(channel);
    if (shared) return port.postMessage(takeOver({ memory: new WebAssembly.Memory({ initial: 2, maximum: 2, shared: true }), ...shared }));
    if (module) hold(new WebAssembly.Instance(module).exports, size);
    else await holdTwice(size);
    if (nested) {
      const worker = new Worker(import.meta.url, { type: 'module' });
      worker.postMessage(nested);
      await new Promise((resolve) => (worker.onmessage = resolve));
    }
    port.postMessage('held');
  };
}

if ('onconnect' in self) self.onconnect = (event) => serve(event.ports[0]);
else serve(self);
