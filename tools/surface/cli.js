import { demand } from './facts.js';

/**
 * @param {import('./facts.js').Surface} surface
 * @param {import('commander').Command} command
 * @param {string} place
 */
export function addCommand(surface, command, place) {
  surface.offers[place] = '';
  /** @type {(at: string, choices: string[] | undefined) => void} */
  const addChoices = (at, choices) => {
    if (choices) demand(surface, at, 'one of a list');
    for (const each of choices ?? []) surface.offers[`${at} may be ${each}`] = '';
  };
  for (const [index, { required, variadic, argChoices }] of command.registeredArguments.entries()) {
    const argument = `${place} argument ${index + 1}`;
    surface.offers[argument] = '';
    if (variadic) surface.offers[`${argument} and more`] = '';
    if (required) demand(surface, place, `needs argument ${index + 1}`);
    addChoices(argument, argChoices);
  }
  for (const { long = '', short, required, mandatory, argChoices, defaultValue } of command.options) {
    surface.offers[`${place} ${long}`] = required ? 'takes a value' : 'a switch';
    if (short) surface.offers[`${place} ${short}`] = long;
    if (defaultValue !== undefined)
      surface.offers[`${place} ${long} by default`] = JSON.stringify(defaultValue);
    if (mandatory) demand(surface, place, `needs ${long}`);
    addChoices(`${place} ${long}`, argChoices);
  }
  for (const each of command.commands) {
    addCommand(surface, each, `${place} ${each.name()}`);
    for (const alias of each.aliases()) surface.offers[`${place} ${alias}`] = each.name();
  }
}
