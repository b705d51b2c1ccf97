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

/** Replaces an element's children. The focus moves to the new one of its name. @param {Element} parent @param {(Node | string)[]} children */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const name = parent.contains(focused) && focused?.getAttribute("name");
  parent.replaceChildren(...children);
  if (name) /** @type {HTMLElement | null} */ (parent.querySelector(`[name="${CSS.escape(name)}"]`))?.focus();
}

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
