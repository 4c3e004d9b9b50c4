// Each click loads a picture, and forgets to free the one before.
import { load } from './heap.js';

const heap = await load();
let shown = 0;

function showNextPicture() {
  heap.load_texture(1 << 20);
  document.querySelector('#caption').textContent = `Picture ${++shown}`;
}

const button = document.querySelector('#next');
button.addEventListener('click', showNextPicture);
button.disabled = false;
