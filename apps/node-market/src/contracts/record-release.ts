import {
  Events,
  ifInvalid,
  receiptKey,
  strongRef,
  VmDeletes,
  type Participant,
  type Ref,
  type RecordValue,
  type Stored,
} from '@ebbtide/market';
import { findGuestReport } from './bidder-events';

const FIRST_REPEAT_MS = 60_000;

/**
 * Releases the guest of a bidder that takes no calls, and resolves to whether the bidder has reported its end. The
 * bidder's stream may have skipped the release, so the event is written anew each time that the wait has doubled.
 */
export async function releaseThroughRecords(
  self: Participant,
  receipt: Ref,
  bidder: string,
): Promise<boolean> {
  const { reader } = self;
  const key = `release-${receiptKey(receipt)}`;
  const [report, event] = await Promise.all([
    // The release is written even while the bidder's PDS can't be read.
    findGuestReport(reader, 'terminated', receipt, { bidder }).catch(() => undefined),
    reader.find(self.did, Events, key).catch(ifInvalid),
  ]);
  if (report?.ended !== undefined) return true;
  let payload: Stored<RecordValue> | undefined;
  if (event) {
    const waitedMs = reader.clock.now() - createdAt(event);
    if (waitedMs < FIRST_REPEAT_MS) return false;
    payload = await reader.find(self.did, VmDeletes, key);
    if (payload && waitedMs < createdAt(event) - createdAt(payload)) return false;
    // A bidder may ignore the updates of a record, so it is deleted and created again.
    await self.delete(Events, key);
  }
  payload ??= await self.create(VmDeletes, key, { reason: 'released' }, 'signed');
  await self.create(Events, key, { receipt: strongRef(receipt), payload: strongRef(payload) }, 'signed');
  return false;
}

function createdAt({ value }: Stored<RecordValue>): number {
  return Date.parse(String(value['createdAt']));
}
