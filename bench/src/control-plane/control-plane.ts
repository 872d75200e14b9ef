import { create } from './create';
import { crowd } from './crowd';
import { front } from './front';
import { memory } from './memory';
import { Rig } from './rig';
import { wake } from './wake';

const PARTS = { wake, create, memory, front, crowd };

/** Each part gets a stack of its own, so that none measures what another left behind. */
export const CONTROL_PLANE = Object.fromEntries(
  Object.entries(PARTS).map(([name, part]) => [
    `control-plane:${name}`,
    (signal: AbortSignal): Promise<boolean> => Rig.with(signal, part),
  ]),
);
