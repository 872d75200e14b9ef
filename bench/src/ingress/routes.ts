import { Agent } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { compareCensuses, takeCensus } from '../control-plane/census';
import { Copies, nameOfCopy } from '../control-plane/copies';
import { caughtUp, crowdSize, FEW, trialNote } from '../control-plane/crowd';
import { Rig } from '../control-plane/rig';
import { inTurns } from '../control-plane/turns';
import { compare, milliseconds, printLine } from '../figures';
import { Application, NO_WAKE_PATH } from './application';
import { nodeServer } from './servers';

const TARGET = 1.05;
/** The connections that the services open while the copies arrive are closed after a minute without use. */
const POOL_IDLE_MS = 62_000;
const WARM_UP_REQUESTS = 10_000;
/** Brief turns meet the same noise from the machine's other users. */
const TURNS = { batches: 300, each: 25 };

interface Side {
  application: Application;
  copies: Copies;
}

/** One stack is counted with 10 hibernating clusters and with 10,000. Its requests take turns with a twin's, which keeps 10. */
export async function routes(rig: Rig): Promise<boolean> {
  const many = crowdSize();
  const crowded = await settle(rig);
  const before = await takeCensus(rig, FEW);
  await crowded.copies.growTo(many, rig.signal);
  await caughtUp(rig, many);
  const poolsClosedAt = Date.now() + POOL_IDLE_MS;
  await checkRoutes(crowded, many);

  const withTwin = async (twin: Rig): Promise<boolean> => {
    const few = await settle(twin);
    await checkRoutes(few, many);
    await sleep(Math.max(0, poolsClosedAt - Date.now()), undefined, { signal: rig.signal });
    printLine(`  ${many} hibernating clusters with a route each, against ${FEW}.${trialNote(many)}`);
    const free = compareCensuses(await takeCensus(rig, many), before);
    return (await compareRequests(crowded.application, few.application)) && free;
  };
  return Rig.with(rig.signal, withTwin, 1);
}

/** One real application that hibernates, and nine copies of it. */
async function settle(rig: Rig): Promise<Side> {
  const application = await Application.deploy(rig, nameOfCopy(0), nodeServer());
  const copies = await Copies.ofRecords(rig, await application.hibernate());
  await copies.growTo(FEW, rig.signal);
  await caughtUp(rig, FEW);
  return { application, copies };
}

/** Asks each copy in turn for a path that wakes nothing. Both gateways get as many requests, so that they are equally warm. */
async function checkRoutes({ application, copies }: Side, requests: number): Promise<void> {
  const agent = new Agent({ keepAlive: true });
  for (let request = 0; request < requests; request++) {
    const host = copies.renamed(application.host, 1 + (request % (copies.count - 1)));
    const { body } = await application.get(agent, host, NO_WAKE_PATH);
    if (!body.includes('hibernating')) throw new Error(`${host} answered: ${body}`);
  }
  agent.destroy();
}

async function compareRequests(among: Application, alone: Application): Promise<boolean> {
  const agent = new Agent({ keepAlive: true });
  try {
    const calls: Parameters<typeof inTurns>[0] = [() => among.ask(agent), () => alone.ask(agent)];
    const { signal } = among.rig;
    // The first request of each side wakes its cluster.
    await inTurns(calls, { batches: WARM_UP_REQUESTS / TURNS.each, each: TURNS.each, signal });
    printLine('  A request to an awake cluster among them:');
    return compare('request', ...(await inTurns(calls, { ...TURNS, signal })), TARGET, milliseconds);
  } finally {
    agent.destroy();
  }
}
