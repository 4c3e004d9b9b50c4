// Each scene is one way for a page to go on, or to end. The query names it.
import { hold, load } from './heap.js';

const message = (from) => new Promise((resolve) => from.addEventListener('message', resolve));

async function startWorker(size) {
  const worker = new Worker('worker.js', { type: 'module' });
  worker.postMessage({ size });
  await message(worker);
  return worker;
}

const heap = await load();

const scenes = {
  // Only what the second document itself holds is there at the end.
  async reload() {
    if (!sessionStorage.reloaded) {
      sessionStorage.reloaded = true;
      hold(heap, 500000);
      await startWorker(200000);
      location.reload();
      return;
    }
    hold(heap, 1000);
    (await startWorker(2000)).terminate();
    const popup = open('frame.html?3000');
    await message(window);
    // The lock is let go with the pop-up's document.
    await new Promise((resolve) => popup.navigator.locks.request('pop-up', () => new popup.Promise(() => resolve())));
    popup.close();
    await navigator.locks.request('pop-up', () => {});
    setTimeout(() => console.log('done'), 500);
  },

  async idle() {
    hold(heap, 1000);
    await startWorker(2000);
    console.log('ready');
  },

  async spin() {
    await scenes.idle();
    for (;;);
  },

  exhaust() {
    console.log(`done after ${heap.exhaust(3 << 20)}`);
  },

  // A page with awkward names, and a frame whose second module cannot be profiled.
  async rude() {
    const frame = Object.assign(document.createElement('iframe'), { src: 'frame.html?3000', allow: "sync-xhr 'none'" });
    document.body.append(frame);
    await message(window);
    hold(heap, 1000);
    ({ '<b>\x1b[2Jloud': () => heap.load_texture(2000) })['<b>\x1b[2Jloud']();
    globalThis.heapsample.snapshot('../outside');
    console.log('x'.repeat(20 << 20));
    console.log('\x1b[2Jdone');
  },
};

await scenes[location.search.slice(1)]();
