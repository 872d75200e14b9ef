import 'reflect-metadata';
import { plainToInstance, Type } from 'class-transformer';
import {
  IsObject,
  ValidateBy,
  ValidateIf,
  ValidateNested,
  validateSync,
  type ValidationError,
} from 'class-validator';
import { DURATION_HINT, parseDuration } from './duration';
import { EbbtideError } from './errors';
import type { Rule } from './http/scaling';
import { NAME_HINT, NAME_PATTERN } from './names';

export type PayloadClass<T extends object = object> = new () => T;

const MAX_DEPTH = 8;
const MAX_FAULTS = 10;

/** Validates a payload from the wire. The error names each faulty field and what would be right. */
export function parsePayload<T extends object>(type: PayloadClass<T>, value: unknown): T {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    throw new EbbtideError('invalid', 'The payload must be a JSON object.');
  }
  checkStructure(value, MAX_DEPTH);
  const payload = plainToInstance(type, value);
  const errors = validateSync(payload, {
    whitelist: true,
    forbidNonWhitelisted: true,
    stopAtFirstError: true,
  });
  const faults = errors.flatMap((error) => describe(error, ''));
  if (faults.length > 0) throw new EbbtideError('invalid', `${faults.slice(0, MAX_FAULTS).join('; ')}.`);
  return payload;
}

/** class-transformer recurses without limit, and silently skips inherited keys such as `constructor`. */
function checkStructure(value: unknown, depthLeft: number): void {
  if (typeof value !== 'object' || value === null) return;
  if (depthLeft === 0) throw new EbbtideError('invalid', `The payload may nest at most ${MAX_DEPTH} deep.`);
  for (const [key, child] of Object.entries(value)) {
    if (key in Object.prototype) throw new EbbtideError('invalid', `${key} is not a known field.`);
    checkStructure(child, depthLeft - 1);
  }
}

function describe(error: ValidationError, parent: string): string[] {
  const path = parent + error.property.slice(0, 64);
  const own = Object.entries(error.constraints ?? {}).map(([rule, message]) =>
    rule === 'whitelistValidation' ? `${path} is not a known field` : `${path} ${message}`,
  );
  return [...own, ...(error.children ?? []).flatMap((child) => describe(child, `${path}.`))];
}

/** A field rule. `expected` completes the sentence "<field> must be …". */
export function Is(expected: string, validate: (value: unknown) => boolean): PropertyDecorator {
  return ValidateBy({ name: 'is', validator: { validate } }, { message: `must be ${expected}` });
}

/** The field may be left out. Unlike `IsOptional`, it may not be null. */
export function Optional(): PropertyDecorator {
  return ValidateIf((_, value) => value !== undefined);
}

/** The field may be left out, which keeps what is stored, or be null, which unsets it. */
export function Unsettable(): PropertyDecorator {
  return ValidateIf((_, value) => value !== undefined && value !== null);
}

export function IsLike(pattern: RegExp, expected: string): PropertyDecorator {
  return Is(expected, (value) => typeof value === 'string' && pattern.test(value));
}

export function IsName(): PropertyDecorator {
  return IsLike(NAME_PATTERN, NAME_HINT);
}

export function IsUid(): PropertyDecorator {
  return IsLike(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/, "a NodeClaim's uid");
}

export function IsText(maxLength: number): PropertyDecorator {
  return Is(
    `text of 1 to ${maxLength} characters`,
    (value) => typeof value === 'string' && value.length > 0 && value.length <= maxLength,
  );
}

export function IsWhole(min: number, max: number): PropertyDecorator {
  return Is(
    `a whole number from ${min} to ${max}`,
    (value) => typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max,
  );
}

export function IsFlag(): PropertyDecorator {
  return Is('true or false', (value) => typeof value === 'boolean');
}

export function IsLines(maxCount: number, maxLength: number): PropertyDecorator {
  return Is(
    `a list of at most ${maxCount} lines of at most ${maxLength} characters`,
    (value) =>
      Array.isArray(value) &&
      value.length <= maxCount &&
      value.every((line) => typeof line === 'string' && line.length <= maxLength),
  );
}

export function IsDuration(): PropertyDecorator {
  return Is(DURATION_HINT, (value) => typeof value === 'string' && parseDuration(value) !== undefined);
}

export function IsNested(type: PayloadClass): PropertyDecorator {
  return (target, key) => {
    IsObject({ message: 'must be an object' })(target, key);
    ValidateNested({ message: 'must be an object' })(target, key);
    Type(() => type)(target, key);
  };
}

export function Keeps(rule: Rule): PropertyDecorator {
  return Is(rule.expected, (value) => rule.holds(value));
}
