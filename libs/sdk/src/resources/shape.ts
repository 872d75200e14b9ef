import * as z from 'zod';
import { name } from './fields';

/** A VM size that the operator is willing to ask for. */
export const shapeSchema = z.object({
  name,
  cpu: z.int().min(1).describe('Whole CPUs.'),
  memory: z.string(),
  pods: z.int().min(1),
  pricePerHour: z.number().min(0),
  disk: z.string().optional(),
  reserved: z
    .object({ cpu: z.string().optional(), memory: z.string().optional() })
    .optional()
    .describe("Resources reserved for the system, which pods can't use."),
  resources: z
    .record(z.string(), z.string())
    .optional()
    .describe('Extended resources that a DaemonSet will report on such a node.'),
  labels: z.record(z.string(), z.string()).optional(),
  taints: z
    .array(
      z.object({
        key: z.string(),
        value: z.string().optional(),
        effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']),
      }),
    )
    .optional(),
});

export type Shape = z.infer<typeof shapeSchema>;
