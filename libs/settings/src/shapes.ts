import { allocatable, isQuantity, MEBIBYTE, shapeSchema, toUnits, type Shape } from '@ebbtide/sdk';
import * as z from 'zod';
import { checked, readDocument } from './yaml-file';

const MAX_SHAPES = 1_000;
const reserved = { cpu: '100m', memory: '512Mi' };

export const DEFAULT_SHAPES: Shape[] = [
  { name: 'small', cpu: 2, memory: '4Gi', pods: 110, pricePerHour: 20, reserved },
  { name: 'medium', cpu: 4, memory: '8Gi', pods: 110, pricePerHour: 38, reserved },
  { name: 'large', cpu: 8, memory: '16Gi', pods: 110, pricePerHour: 72, reserved },
];

const LABEL_KEY = /^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;
const LABEL_VALUE = /^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$/;

const quantity = z
  .union([z.string(), z.number()], 'must be a quantity, such as 500m, 2 or 4Gi')
  .transform(String)
  .refine(isQuantity, { error: 'must be a quantity, such as 500m, 2 or 4Gi', abort: true });
const size = quantity.refine((value) => toUnits(value) >= 256 * MEBIBYTE, 'must be at least 256Mi');
const labelKey = z.string().regex(LABEL_KEY, 'must be a Kubernetes label key');
const labelValue = z.string().regex(LABEL_VALUE, 'must be a Kubernetes label value');
const taint = shapeSchema.shape.taints
  .unwrap()
  .element.extend({ key: labelKey, value: labelValue.optional() });

const writtenShape = shapeSchema
  .extend({
    cpu: z
      .union([z.number(), z.string()])
      .transform(Number)
      .pipe(z.int('must be a whole number of CPUs').min(1).max(1_024)),
    memory: size,
    // A node's pod range is a /24.
    pods: z.int().min(1).max(250),
    disk: size.optional(),
    reserved: z.strictObject({ cpu: quantity.optional(), memory: quantity.optional() }).optional(),
    resources: z.record(labelKey, quantity).optional(),
    labels: z.record(labelKey, labelValue).optional(),
    taints: z.array(taint.strict()).optional(),
  })
  .strict()
  .refine((shape) => allocatable(shape).cpu > 0 && allocatable(shape).memory > 0, {
    path: ['reserved'],
    error: 'must leave some CPU and memory for pods',
    when: ({ issues }) => issues.length === 0,
  });

const shapesFile = z.strictObject({
  shapes: z
    .array(writtenShape)
    .min(1)
    .max(MAX_SHAPES)
    .refine(
      (shapes) => new Set(shapes.map(({ name }) => name)).size === shapes.length,
      'must each have their own name',
    ),
});

/** Reads `shapes: [...]` from YAML or JSON. The error's message continues a sentence about the file. */
export function readShapes(path: string): Shape[] {
  return checked(shapesFile, readDocument(path), 'a file of shapes').shapes;
}
