import type { Disk, Writer } from '../clusters/disk';
import { fail } from '../world';

/** When a volume's server lets a mount write. */
export function checkWriter({ path, connections, writers }: Disk, writer: Writer): void {
  const [open] = connections;
  const last = writers.at(-1);
  if (open) fail('one writer', `${writer.node} can write ${path} while ${open.writer.node} still can.`);
  else if (writers.includes(writer) && last !== writer)
    fail('one writer', `An old mount on ${writer.node} writes ${path} again, after ${last?.node} has.`);
}
