// Small helpers for building the page.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// A double click's second half would land on whatever has moved under the pointer.
export const once = (handler) => (event) => event.detail > 1 || handler(event);
