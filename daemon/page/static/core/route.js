// The address after the "#" names a view and its choices, so each can be bookmarked and gone back to.

export function current() {
  const [name, query] = location.hash.slice(2).split(/\?(.*)/);
  return { name, params: Object.fromEntries(new URLSearchParams(query)) };
}

export function href(name, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return `#/${name}${query && `?${query}`}`;
}

export function go(name, params) {
  location.hash = href(name, params);
}

/** Stay in this view, with some of its choices changed. */
export function choose(changes) {
  const { name, params } = current();
  go(name, { ...params, ...changes });
}
