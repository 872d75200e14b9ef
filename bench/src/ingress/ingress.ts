import { Rig } from '../control-plane/rig';
import { hardware, printLine } from '../figures';
import { requests } from './requests';
import { routes } from './routes';
import { wake } from './wake';

const PARTS = { wake, requests, routes };

/** Each part gets a stack of its own, with one bidder. */
export const INGRESS = Object.fromEntries(
  Object.entries(PARTS).map(([name, part]) => [
    `ingress:${name}`,
    (signal: AbortSignal): Promise<boolean> => {
      printLine(`\ningress:${name}: medians and ranges, on ${hardware()}`);
      return Rig.with(signal, part, 1);
    },
  ]),
);
