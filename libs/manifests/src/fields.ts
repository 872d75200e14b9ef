import { MIRROR_ANNOTATION } from '@ebbtide/pods';
import { ANNOTATIONS, DEFAULT_CLASS, isQuantity } from '@ebbtide/sdk';
import * as z from 'zod';

export const HELM_HOOK = 'helm.sh/hook';

const MAX_TEXT = 512;
/** As YAML 1.1 spells them, which is what kubectl reads. */
const BOOLEANS = { truthy: ['true', 'yes', 'y', 'on'], falsy: ['false', 'no', 'n', 'off'] };

export const text = z
  .union([z.string(), z.number(), z.boolean()], 'must be text')
  .transform(String)
  .refine((value) => value.length <= MAX_TEXT, `must have at most ${MAX_TEXT} characters`);
export const flag = z.union([z.boolean(), z.stringbool(BOOLEANS)], 'must be true or false');
export const integer = z
  .union([z.number(), z.string().regex(/^[+-]?\d/, 'must be a whole number')], 'must be a whole number')
  .transform(Number)
  .refine(Number.isInteger, 'must be a whole number');
export const count = integer.refine((value) => value >= 0, 'must not be negative');

const quantity = z.unknown().transform((value, context) => {
  const written = typeof value === 'string' || typeof value === 'number' ? String(value).trim() : '';
  if (isQuantity(written)) return written;
  const message = `${JSON.stringify(value).slice(0, 80)} is not a quantity, such as 500m, 2 or 4Gi`;
  context.addIssue({ code: 'custom', message, params: { quantity: true } });
  return z.NEVER;
});

export const labels = z.record(z.string(), text, 'must be a mapping');
export const quantities = z.record(z.string(), quantity, 'must be a mapping');

export function list<T extends z.ZodType>(item: T): z.ZodArray<T> {
  return z.array(item, 'must be a list');
}

/** Fields that are not listed are dropped. */
export function mapping<T extends z.ZodRawShape>(fields: T): z.ZodObject<T> {
  return z.object(fields, {
    error: ({ input }) => (input === undefined ? 'is missing' : 'must be a mapping'),
  });
}

/** A mapping in which every field may be left out. */
export function some<T extends z.ZodRawShape>(
  fields: T,
): z.ZodObject<{ -readonly [K in keyof T]: z.ZodOptional<T[K]> }> {
  return mapping(fields).partial();
}

export function oneOf<const T extends readonly string[]>(...values: T): z.ZodType<T[number]> {
  return z.enum(values, `must be one of ${values.filter(Boolean).join(', ')}`);
}

export const metadata = some({
  name: text,
  generateName: text,
  namespace: text,
  uid: text,
  deletionTimestamp: text,
  labels,
  annotations: some({
    [ANNOTATIONS.notDemand]: text,
    [HELM_HOOK]: text,
    [MIRROR_ANNOTATION]: text,
    [DEFAULT_CLASS]: text,
  }),
  ownerReferences: list(some({ apiVersion: text, kind: text, name: text, uid: text, controller: flag })),
});
