import * as z from 'zod';

// Converts a kubelet's `/stats/summary` to `metrics.k8s.io`. The kubelet runs on a bidder's machine, and is not
// trusted.

const amount = z.number().min(0).max(Number.MAX_SAFE_INTEGER);
const reading = {
  cpu: z.object({ time: z.iso.datetime(), usageNanoCores: amount }).optional().catch(undefined),
  memory: z.object({ workingSetBytes: amount }).optional().catch(undefined),
};
const container = z.object({ name: z.string().max(63), ...reading });

/** The length is checked first, since the validation error for an item takes far more memory than the item. */
function listOf<T extends z.ZodType>(item: T, max: number): z.ZodType<z.infer<T>[] | null | undefined> {
  return z
    .array(z.unknown())
    .max(max)
    .pipe(z.array(item) as z.ZodType<z.infer<T>[], unknown[]>)
    .nullish();
}

export const summarySchema = z.object({
  node: z.object(reading),
  pods: listOf(
    z.object({ podRef: z.object({ uid: z.string() }), containers: listOf(container, 32).catch(null) }),
    512,
  ),
});

export type Summary = z.infer<typeof summarySchema>;
type Reading = Summary['node'];

/** The kubelet's own interval between two readings. */
const WINDOW = '10s';

function usageOf({ cpu, memory }: Reading): object | undefined {
  return (
    cpu &&
    memory && {
      cpu: `${Math.round(cpu.usageNanoCores)}n`,
      memory: `${Math.ceil(memory.workingSetBytes / 1_024)}Ki`,
    }
  );
}

export function nodeUsage({ node }: Summary): object | undefined {
  const usage = usageOf(node);
  return usage && { timestamp: node.cpu?.time, window: WINDOW, usage };
}

/** Returns undefined until every container has a reading, since a partial sum would be mistaken for the pod's usage. */
export function podUsage({ pods }: Summary, uid: string | undefined): object | undefined {
  const readings = pods?.find(({ podRef }) => podRef.uid === uid)?.containers ?? [];
  const containers = readings.map((each) => ({ name: each.name, usage: usageOf(each) }));
  if (containers.length === 0 || containers.some(({ usage }) => !usage)) return undefined;
  return { timestamp: readings[0]?.cpu?.time, window: WINDOW, containers };
}
