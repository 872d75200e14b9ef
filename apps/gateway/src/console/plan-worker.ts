// A worker thread that estimates the nodes for one set of manifests.
import { parentPort, workerData } from 'node:worker_threads';
import { estimate } from '@ebbtide/manifests';
import { MAX_NODES_LIMIT, messageOf, type Estimate, type Shape } from '@ebbtide/sdk';

export interface PlanInput {
  manifests: string;
  shapes: Shape[];
}

export type PlanResult = Estimate | { error: string };

function plan({ manifests, shapes }: PlanInput): PlanResult {
  const notes: string[] = [];
  try {
    const terms = { shapes, maxNodes: MAX_NODES_LIMIT };
    const made = estimate([{ name: 'manifests', text: manifests }], terms, (note) => notes.push(note));
    const prices = new Map(shapes.map(({ name, pricePerHour }) => [name, pricePerHour]));
    return {
      ...made,
      nodes: made.nodes.map((node) => ({ ...node, pricePerHour: prices.get(node.shape) ?? 0 })),
      notes,
    };
  } catch (error) {
    return { error: messageOf(error) };
  }
}

parentPort?.postMessage(plan(workerData as PlanInput));
