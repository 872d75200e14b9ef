import { once } from 'node:events';
import { LOOPBACK } from '@ebbtide/local-stack';
import { isListening, isPortFree } from '@ebbtide/sockets';
import { until } from '../until';

/** Where Node opens its inspector when it gets SIGUSR1. */
const INSPECTOR = { host: LOOPBACK, port: 9229 };

export interface Inside {
  /** Those that are pending, whether or not they keep the process alive. */
  timers: number;
  /** After a full collection. */
  heapBytes: number;
}

interface Remote {
  objectId?: string;
  value?: unknown;
}

interface Answer {
  result?: { result?: Remote; objects?: Remote; exceptionDetails?: object };
}

/** Looks into one of the stack's Node processes through the inspector, so that the services need no hook for it. */
export async function inspect(pid: number, signal: AbortSignal): Promise<Inside> {
  await until(
    `port ${INSPECTOR.port} to be free for the inspector`,
    () => isPortFree(INSPECTOR.port),
    signal,
  );
  process.kill(pid, 'SIGUSR1');
  await until('the inspector', () => isListening(INSPECTOR), signal);
  const listing = await fetch(`http://${INSPECTOR.host}:${INSPECTOR.port}/json/list`, { signal });
  const [target] = (await listing.json()) as { webSocketDebuggerUrl: string }[];
  const socket = new WebSocket(target?.webSocketDebuggerUrl ?? '');
  await once(socket, 'open', { signal });
  const call = async (method: string, params: object): Promise<Remote> => {
    socket.send(JSON.stringify({ id: 1, method, params }));
    const [{ data }] = (await once(socket, 'message', { signal })) as [{ data: string }];
    const { result } = JSON.parse(data) as Answer;
    if (!result || result.exceptionDetails) throw new Error(`The inspector refused ${method}: ${data}`);
    return result.result ?? result.objects ?? {};
  };
  const evaluate = (expression: string): Promise<Remote> => call('Runtime.evaluate', { expression });
  try {
    const prototype = await evaluate('Object.getPrototypeOf(setTimeout(() => {}, 0).close())');
    // It collects the garbage first.
    const all = await call('Runtime.queryObjects', { prototypeObjectId: prototype.objectId });
    const timers = await call('Runtime.callFunctionOn', {
      objectId: all.objectId,
      functionDeclaration: 'function () { return this.filter((timer) => timer._destroyed === false).length }',
    });
    const heap = await evaluate('process.memoryUsage().heapUsed');
    await evaluate("void setTimeout(() => process.getBuiltinModule('inspector').close(), 100)");
    return { timers: Number(timers.value), heapBytes: Number(heap.value) };
  } finally {
    socket.close();
  }
}
