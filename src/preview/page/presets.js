// The menu of presets, and saving the settings as one.
import { byId, make, setText } from "./dom.js";
import { answered, change, on, send } from "./link.js";

/** @typedef {{names: string[], current: string | null, is_default: boolean, refusal: string | null}} Presets */

const list = /** @type {HTMLSelectElement} */ (byId("preset"));
const nameBox = /** @type {HTMLInputElement} */ (byId("preset-name"));
/** The entries before the presets' own: settings that are none of them, and the script's. */
const [OTHER, DEFAULTS, FIRST] = [0, 1, 2];

/** @type {Presets} */
let presets = { names: [], current: null, is_default: true, refusal: null };

function refresh() {
  const { names, current, is_default: isDefault, refusal } = presets;
  const texts = ["(not saved)", "(the script's defaults)", ...names];
  // Making the entries again would close the menu under the user's hand.
  if (`${Array.from(list.options, (option) => option.text)}` !== `${texts}`) {
    list.replaceChildren(...texts.map((text, index) => make("option", { hidden: index === OTHER }, text)));
  }
  list.selectedIndex = current === null ? (isDefault ? DEFAULTS : OTHER) : FIRST + names.indexOf(current);
  setText(byId("preset-refusal"), refusal ?? "");
  const isTaken = names.some((name) => name.toLowerCase() === nameBox.value.trim().toLowerCase());
  setText(byId("preset-save"), isTaken ? "Replace" : "Save");
}

/** @param {boolean} isOpen */
function showForm(isOpen) {
  byId("preset-form").hidden = !isOpen;
  if (isOpen) nameBox.select();
}

async function save() {
  if (!nameBox.value.trim()) return nameBox.focus();
  // The click has just committed whatever was being typed in a param's box.
  await answered();
  send({ do: "save_preset", name: nameBox.value });
  showForm(false);
}

list.onchange = () => change({ do: "preset", name: presets.names[list.selectedIndex - FIRST] ?? null }).then(refresh);
byId("preset-open").onclick = () => showForm(byId("preset-form").hidden !== false);
byId("preset-save").onclick = save;
nameBox.oninput = refresh;
nameBox.onkeydown = ({ key, isComposing }) => {
  if (key === "Enter" && !isComposing) save();
  if (key === "Escape") showForm(false);
};

on("presets", (/** @type {Presets} */ now) => {
  presets = now;
  refresh();
});
