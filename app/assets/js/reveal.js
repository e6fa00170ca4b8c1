// Whenever its data changes, scrolls to where it is mounted, or with `top` to the top of the page. So the result of a
// button is never off screen.

export default function mount({ parentElement, data }) {
  const state = JSON.stringify(data);
  if (parentElement.revealed === state) return;
  parentElement.revealed = state;
  parentElement.style.scrollMarginTop = data.top ? "1000rem" : "8rem";
  parentElement.scrollIntoView({ block: "start" });
}
