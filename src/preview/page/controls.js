// The pieces that the toolbar is made of.
import { make } from "./dom.js";
import { announce } from "./link.js";
import { redraw } from "./viewer.js";

/** @import { Scene } from "./camera.js" */
/** @import { Look } from "./look.js" */

/** @type {((scene: Scene) => void)[]} What the present controls do as each version is drawn. */
export const updates = [];

/**
 * @param {Look} look
 * @param {Partial<Look>} change
 */
export function restyle(look, change) {
  Object.assign(look, change);
  announce("restyled", null);
  redraw();
}

/**
 * @param {string} caption
 * @param {(Node | string)[]} controls
 */
export function group(caption, ...controls) {
  return make("div", {}, ...(caption ? [make("span", { className: "caption" }, caption)] : []), ...controls);
}

/**
 * A button that stays pressed.
 * @param {string} text
 * @param {string} title
 * @param {() => boolean} isOn
 * @param {(isOn: boolean) => void} set
 */
export function toggle(text, title, isOn, set) {
  const button = make("button", { title }, text);
  button.onclick = () => {
    set(!isOn());
    redraw();
  };
  updates.push(() => (button.ariaPressed = `${isOn()}`));
  return button;
}
