// State that has one home. Views keep no copy of it: they `watch` it, and draw.

import { fill } from "./ui/dom.js";

export function store(state) {
  const listeners = [];
  const self = {
    state,
    change(values) {
      self.state = { ...self.state, ...values };
      listeners.forEach((listener) => listener());
    },
    subscribe: (listener) => listeners.push(listener),
  };
  return self;
}

export const isSame = (one, other) =>
  one === other || (!(one instanceof Error) && JSON.stringify(one) === JSON.stringify(other));

/**
 * Calls `draw` with the values that `select` lists: now, and whenever one of them has changed.
 * Drawing more often would take the focus and the selection from the reader.
 */
export function watch(stores, select, draw) {
  let last = select();
  function update() {
    const values = select();
    if (values.every((value, index) => isSame(value, last[index]))) return;
    draw(...(last = values));
  }
  stores.forEach((each) => each.subscribe(update));
  draw(...last);
}

/** Keeps the element filled with a `view` of the one value that `select` gives. */
export function bound(element, stores, select, view = (value) => value) {
  const selectOne = () => [select()];
  watch(stores, selectOne, (value) => fill(element, value && view(value)));
  return element;
}

/** A store for something that the visitor starts. It runs once at a time, and keeps its failure. */
export function task(state = {}) {
  const self = store({ isRunning: false, problem: null, ...state });
  self.run = async (action) => {
    if (self.state.isRunning) return;
    self.change({ isRunning: true, problem: null });
    try {
      await action();
      self.change({ isRunning: false });
    } catch (problem) {
      self.change({ isRunning: false, problem });
    }
  };
  return self;
}
