// Keyboard shortcuts. Each has a plain link or button that does the same.

import { h } from './dom.js';

export const keyHints = h('footer.hints.minor', null,
  [['j', 'next'], ['k', 'previous'], ['Enter', 'open'], ['m', 'message'], ['/', 'search'], ['Esc', 'close']]
    .map(([key, does]) => h('span', null, h('kbd', null, key), ` ${does}`)));

// Moves along the rows of the panel if the focus is there, else of the overview.
function move(by) {
  const focused = document.activeElement;
  const stops = [...(focused.closest('.panel') ?? document.querySelector('main')).querySelectorAll('.stop')];
  const at = stops.indexOf(focused.closest('li')?.querySelector('.stop'));
  stops[at < 0 ? 0 : at + by]?.focus();
}

const focusOn = (id) => document.getElementById(id)?.focus();

export function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const { key, target } = event;
  let action;
  if (target.id === 'search') {
    if (key === 'Enter' || key === 'ArrowDown') action = () => document.querySelector('.row')?.focus();
    if (key === 'Escape' && !target.value) action = () => target.blur();
  } else if (key === 'Escape') {
    action = () => { location.hash = ''; };
  } else if (target.id !== 'compose') {
    const arrows = target.matches('.stop') && { ArrowDown: () => move(1), ArrowUp: () => move(-1) };
    action = { j: () => move(1), k: () => move(-1), '/': () => focusOn('search'), m: () => focusOn('compose'), ...arrows }[key];
  }
  if (!action) return;
  event.preventDefault();
  action();
}
