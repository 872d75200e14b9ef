import { MEBIBYTE, toUnits, type Hardware, type Shape } from '@ebbtide/sdk';

/** A kernel keeps this much of a VM's memory out of what it reports. */
const UNREPORTED = { share: 0.1, bytes: 64 * MEBIBYTE };

/** Says so, if a guest is smaller than the shape that was asked for. */
export function whyUndersized(shape: Shape, { cpu, memory }: Hardware): string | undefined {
  const asked = toUnits(shape.memory);
  if (cpu >= shape.cpu * 1_000 && memory >= asked * (1 - UNREPORTED.share) - UNREPORTED.bytes)
    return undefined;
  const size = (cpus: number, bytes: number): string => `${cpus} CPU and ${Math.round(bytes / MEBIBYTE)}Mi`;
  return `The bidder delivered ${size(cpu / 1_000, memory)}, and ${size(shape.cpu, asked)} were asked for.`;
}
