// Elements. Text only ever goes in as text nodes, so a name cannot become markup.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {NoInfer<Partial<HTMLElementTagNameMap[Tag]>>} [properties]
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} text @param {() => void} onclick @param {Partial<HTMLButtonElement>} [more] */
export const button = (text, onclick, more) => h("button", { type: "button", name: text, onclick, ...more }, text);

/** @param {string} text @param {boolean} isOn @param {() => void} onclick */
export const toggle = (text, isOn, onclick) => button(text, onclick, { ariaPressed: `${isOn}` });

/** @param {string} colour */
export function swatch(colour) {
  const element = h("span", { className: "swatch" });
  element.style.background = colour;
  return element;
}

/**
 * Sets an element's children. Those that stay are not touched, so they keep their focus and their open lists. If the
 * focused one goes, the focus moves to the new one of its name.
 * @param {Element} parent @param {(Node | string)[]} children
 */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const name = parent.contains(focused) && focused?.getAttribute("name");
  const wanted = new Set(children);
  for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else if (child) parent.insertBefore(typeof child === "string" ? new Text(child) : child, next);
  }
  if (!name || focused?.isConnected) return;
  /** @type {HTMLElement | null} */ (parent.querySelector(`[name="${CSS.escape(name)}"]`))?.focus({
    preventScroll: true,
  });
}

/** @param {HTMLSelectElement} select @param {string[]} choices @param {string} chosen is added if it is missing */
export function setChoices(select, choices, chosen) {
  const all = [...new Set([...choices, chosen])];
  if (all.join("\n") !== [...select.options].map(({ value }) => value).join("\n"))
    select.replaceChildren(...all.map((value) => h("option", { value }, value)));
  if (select.value !== chosen) select.value = chosen;
}

/** A field that keeps what is being typed into it. @param {Partial<HTMLInputElement>} properties @param {(text: string) => void} commit */
export function textField(properties, commit) {
  const input = h("input", { spellcheck: false, ...properties, onchange: () => commit(input.value.trim()) });
  let shown = "";
  /** @param {string} value */
  const show = (value) => {
    if (value !== shown || document.activeElement !== input) input.value = shown = value;
  };
  return { input, show };
}

/** @type {PromiseWithResolvers<void> | undefined} */
let press;

function release() {
  press?.resolve();
  press = undefined;
}

/** A click is lost if its target is replaced while the button is down, so drawing waits for this. */
export const pointerRested = () => press?.promise;

addEventListener(
  "pointerdown",
  (event) => {
    // An open list of choices keeps the pointer's later events to itself.
    if (!event.button && !(event.target instanceof HTMLSelectElement)) press ??= Promise.withResolvers();
  },
  true,
);
addEventListener("click", release, true);
addEventListener("pointerup", () => setTimeout(release), true);
addEventListener("pointermove", (event) => event.buttons || release(), true);
addEventListener("pointercancel", release, true);

/** Such keys are the browser's, as Alt+Left is. @param {KeyboardEvent} event */
export const isShortcut = (event) => event.altKey || event.ctrlKey || event.metaKey;

/** The colour that a variable of the style sheet has now. @param {string} name */
export function themeColour(name) {
  const probe = byId("tip");
  probe.style.outlineColor = `var(--${name})`;
  return getComputedStyle(probe).outlineColor;
}

/** Clears a canvas, at the screen's resolution. @param {HTMLCanvasElement} canvas */
export function freshContext(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  return context;
}

/** Without lines, it hides. @param {string[]} [lines] */
export function showTip(lines = [], x = 0, y = 0) {
  const tip = byId("tip");
  tip.hidden = !lines.length;
  tip.replaceChildren(...lines.map((line) => h("div", {}, line)));
  tip.style.left = "0";
  tip.style.left = `${Math.max(Math.min(x + 14, innerWidth - tip.offsetWidth - 8), 0)}px`;
  tip.style.top = `${y + 18 + tip.offsetHeight > innerHeight ? y - 24 - tip.offsetHeight : y + 18}px`;
}

/** @param {string} text */
export const hint = (text) => h("span", { className: "faint" }, text);

/** @param {[string, string][]} entries names and colours */
export const legend = (entries) =>
  h("div", { className: "legend faint" }, ...entries.map(([name, colour]) => h("span", {}, swatch(colour), name)));
