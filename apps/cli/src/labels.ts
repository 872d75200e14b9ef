import { labelFault, messageOf, parseSelector, type LabelRequirement } from '@ebbtide/sdk';
import { InvalidArgumentError, Option } from 'commander';

/** A null value removes its label. */
export type LabelChanges = Record<string, string | null>;

export interface SelectorOptions {
  selector?: LabelRequirement[];
}

export const NO_MATCH = 'No cluster matches the selector.';

/** Parses one `--label`, which is `KEY=VALUE` or `KEY-`. */
export function labelChanges(text: string, before: LabelChanges = {}): LabelChanges {
  const [, key, value = null] = /^([^=]*)=(.*)$/s.exec(text) ?? /^(.*)-$/s.exec(text) ?? [];
  if (key === undefined) throw new InvalidArgumentError('It must be KEY=VALUE, or KEY- to remove a label.');
  const fault = labelFault(key, value ?? '');
  if (fault) throw new InvalidArgumentError(`${fault.charAt(0).toUpperCase()}${fault.slice(1)}.`);
  if (key in before && before[key] !== value)
    throw new InvalidArgumentError(`The label ${key} is given twice.`);
  return { ...before, [key]: value };
}

/** A cluster must match every `-l` that is given. */
export function selectorOption(description: string): Option {
  const parse = (text: string, before: LabelRequirement[] = []): LabelRequirement[] => {
    try {
      return [...before, ...parseSelector(text)];
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  };
  return new Option('-l, --selector <selector>', `${description}, such as env=ci,team!=web`).argParser(parse);
}
