import { Heartbeats, NSID, Offerings, type Participant } from '@ebbtide/market';
import type { Logger } from 'pino';
import type { Config } from './config';

/** Well inside the five minutes after which requesters drop a bidder. */
const HEARTBEAT_MS = 120_000;

/** Publishes the offering, in both dialects, and keeps its heartbeat going. */
export async function advertise(
  { url, largestGuest }: Config,
  self: Participant,
  log: Logger,
): Promise<void> {
  const offering = await self.overwrite(Offerings, 'self', {
    appliesTo: [NSID.vm],
    endpoints: [{ kind: 'https', address: url }],
    endpointUrl: url,
    maxCpus: largestGuest.cpus,
    maxMem: largestGuest.mem,
  });
  const beat = (): Promise<string> =>
    self.overwrite(Heartbeats, 'self', { offering, createdAt: new Date().toISOString() });
  await beat();
  setInterval(
    () => void beat().catch((error: Error) => log.warn({ error: error.message }, 'A heartbeat failed')),
    HEARTBEAT_MS,
  );
}
