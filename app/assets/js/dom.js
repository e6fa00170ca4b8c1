// Small helpers for the scripts that draw.

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

const recordLink = (id) => Object.assign(element("a", "mono", id), { href: `/records?id=${id}` });
