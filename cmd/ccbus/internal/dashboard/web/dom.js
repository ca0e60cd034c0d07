// Views are functions from state to trees of h(). patch() makes the document match
// a tree and keeps the elements that it can, so focus and selection survive.
// A string only ever becomes a text node or an attribute's value.

const SVG = 'http://www.w3.org/2000/svg';

// h('a.row.open', {href, key, onclick}, ...children). A child that is null, false or '' is left out.
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split('.');
  const { key, ...attributes } = props ?? {};
  attributes.class = [...classes, attributes.class].filter(Boolean).join(' ') || null;
  return { tag, key, attributes, children: children.flat(Infinity).filter((child) => child || child === 0) };
}

// Makes control characters visible, and likewise characters that would reorder the text around them.
function visible(text) {
  return String(text)
    .replaceAll('\r\n', '\n')
    .replace(/[\0-\x08\x0b-\x1f]/g, (control) => String.fromCharCode(0x2400 + control.charCodeAt(0)))
    .replace(/[\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, '\ufffd');
}

const shown = new WeakMap(); // from a node to the tree that it shows

// A child with no key is matched with the next unkeyed node of its tag.
const slotOf = (tree) => (tree?.tag ? `${tree.tag} ${tree.key ?? ''}` : '#text');

export function patch(parent, trees) {
  const spare = Map.groupBy(parent.childNodes, (node) => slotOf(shown.get(node)));
  const nodes = trees.map((tree) => update(spare.get(slotOf(tree))?.shift() ?? create(parent, tree), tree));
  for (const node of [...spare.values()].flat()) node.remove();

  const focused = document.activeElement;
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // moving an element drops its focus
}

function create(parent, tree) {
  if (!tree.tag) return document.createTextNode('');
  const drawing = tree.tag === 'svg' || parent.namespaceURI === SVG;
  return drawing ? document.createElementNS(SVG, tree.tag) : document.createElement(tree.tag);
}

function update(node, tree) {
  const before = shown.get(node);
  if (before === tree) return node;
  shown.set(node, tree);
  if (!tree.tag) {
    node.data = visible(tree);
    return node;
  }
  for (const name in { ...before?.attributes, ...tree.attributes }) {
    const value = tree.attributes[name];
    if (name.startsWith('on') || name === 'value' || name === 'checked') {
      if (node[name] !== value) node[name] = value;
    } else if (value == null || value === false) {
      node.removeAttribute(name);
    } else if (value !== before?.attributes[name]) {
      node.setAttribute(name, value === true ? '' : visible(value));
    }
  }
  patch(node, tree.children);
  return node;
}

const remembered = new WeakMap();

// Returns the same tree for as long as subject and inputs are the same, so that patch skips that tree.
export function memo(subject, inputs, view) {
  const signature = JSON.stringify(inputs);
  if (remembered.get(subject)?.signature !== signature) remembered.set(subject, { signature, tree: view() });
  return remembered.get(subject).tree;
}
