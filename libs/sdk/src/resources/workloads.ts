import * as z from 'zod';

const workload = z.object({
  kind: z.string().describe('The kind of the topmost controller, or `Pod` for a pod that has none.'),
  namespace: z.string(),
  name: z.string(),
  image: z.string().optional().describe('The image of its first container.'),
  ready: z.int().describe('How many of its pods are Ready.'),
  wanted: z.int().describe('How many pods it should have now.'),
  health: z
    .enum(['failing', 'failed', 'starting', 'running', 'idle'])
    .describe('A `failing` workload still wants pods. A `failed` or an `idle` one wants none.'),
  state: z.string().describe('One word, such as `Running`, `Completed` or `CrashLoopBackOff`.'),
  reason: z.string().optional(),
});

export const workloadList = z.object({
  items: z.array(workload).describe('Those that need attention come first.'),
  more: z.int().optional().describe('How many workloads are left out.'),
});

export type WorkloadReport = z.infer<typeof workload>;
export type WorkloadList = z.infer<typeof workloadList>;
/** The state of a pod or a workload. */
export type RunState = Pick<WorkloadReport, 'health' | 'state' | 'reason'>;
