/**
 * The public surface, as two maps. A key is a place: the name of a flag, route, field or export.
 *
 * @typedef {object} Surface
 * @property {Record<string, string>} offers what clients may rely on. Adding an entry is safe, and removing or changing one is a break.
 * @property {Record<string, string>} demands what clients must satisfy, keyed `PLACE | DEMAND`. Adding or tightening one is a break.
 */

/**
 * @param {Surface} surface
 * @param {string} place the key of the offer to which the demand applies
 * @param {string} name
 * @param {unknown} [value]
 */
export function demand(surface, place, name, value = '') {
  surface.demands[`${place} | ${name}`] = String(value);
}

/**
 * @param {Surface} released
 * @param {Surface} current
 * @returns {string[]} what would break a program that was written against `released`
 */
export function breaks(released, current) {
  const lost = Object.entries(released.offers).flatMap(([place, was]) => {
    const now = current.offers[place];
    if (now === was) return [];
    return [now === undefined ? `${place} is gone.` : `${place} was \`${was}\`, and is \`${now}\`.`];
  });
  const added = Object.entries(current.demands).flatMap(([key, now]) => {
    const [place = '', name = ''] = key.split(' | ');
    const was = released.demands[key];
    if (!(place in released.offers) || was === now) return [];
    if (was !== undefined && isEased(name, Number(was), Number(now))) return [];
    return [`${place} has a new demand: ${`${name} ${now}`.trim()}.`];
  });
  return [...lost, ...added];
}

/** @type {(name: string, was: number, now: number) => boolean} */
function isEased(name, was, now) {
  return (name.startsWith('max') && now > was) || (name.startsWith('min') && now < was);
}
