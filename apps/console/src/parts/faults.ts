import { EbbtideError, messageOf, type ErrorCode } from '@ebbtide/sdk/browser';

/** A sentence about what went wrong, and the name of the field that caused it, if one did. */
export interface Fault {
  field?: string;
  text: string;
}

export interface FieldWords {
  name: string;
  label: string;
  /** The field's name in the request. */
  sentAs: string;
}

/** An error that a form shows with the named field marked. */
export class FieldError extends Error {
  constructor(
    readonly field: string,
    message: string,
  ) {
    super(message);
  }
}

const REFUSALS: ErrorCode[] = ['invalid', 'not-found', 'conflict', 'too-large'];

/** For a promise's `catch`: marks this field if the gateway refuses the request's content, or with one of `more` codes. */
export function blame(field: string, ...more: ErrorCode[]): (error: unknown) => never {
  return (error) => {
    const isRefusal = error instanceof EbbtideError && [...REFUSALS, ...more].includes(error.code);
    throw isRefusal ? new FieldError(field, error.message) : error;
  };
}

/** The API words invalid fields as "path must …; path must ….". This puts each field's label in place of its path. */
export function faultsOf(error: unknown, fields: FieldWords[]): Fault[] {
  const blamed = error instanceof FieldError ? error.field : undefined;
  const placeOf = ({ field }: Fault): number => fields.findIndex(({ name }) => name === field);
  return messageOf(error)
    .split(/; (?=[\w.]+ must )/)
    .map((clause) => {
      const [, path = '', rule = ''] = /^(?:The )?([\w.]+) (must .*?)\.?$/s.exec(clause) ?? [];
      const field = fields.find(({ sentAs }) => `.${path}`.endsWith(`.${sentAs}`));
      return field
        ? { field: field.name, text: `“${field.label}” ${rule}.` }
        : { field: blamed, text: clause };
    })
    .sort((a, b) => placeOf(a) - placeOf(b));
}
