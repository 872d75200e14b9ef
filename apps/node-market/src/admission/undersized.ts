import { MEBIBYTE, toUnits, type Hardware, type Shape } from '@ebbtide/sdk';

/** How much of a VM's memory its kernel may reserve, and leave out of the total that it reports. */
const UNREPORTED = { share: 0.1, bytes: 64 * MEBIBYTE };

/** A message if the guest has less CPU or memory than its shape, and otherwise undefined. */
export function whyUndersized(shape: Shape, { cpu, memory }: Hardware): string | undefined {
  const asked = toUnits(shape.memory);
  if (cpu >= shape.cpu * 1_000 && memory >= asked * (1 - UNREPORTED.share) - UNREPORTED.bytes)
    return undefined;
  const size = (cpus: number, bytes: number): string => `${cpus} CPU and ${Math.round(bytes / MEBIBYTE)}Mi`;
  return `The bidder delivered ${size(cpu / 1_000, memory)}, and ${size(shape.cpu, asked)} were asked for.`;
}
