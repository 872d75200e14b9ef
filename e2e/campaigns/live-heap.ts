import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { eventually, signal } from '../support/shell';

const CLOSE = "void setTimeout(() => process.getBuiltinModule('node:inspector').close())";
/** The kinds of node in a heap snapshot that are V8's own: compiled code, and what it has learnt of types. */
const COMPILER_NODES = ['code', 'hidden', 'object shape'];

/** Resolves to the method's result, and to the parameters of the events that came before it. */
type Call = (method: string) => Promise<{ result: any; events: any[] }>;

/**
 * Has a Node process collect its garbage, and returns the bytes that are left. By itself V8 does so at times
 * that no test can tell, and the garbage would hide a leak or pass for one.
 */
export function liveHeapOf(pid: number, log: string): Promise<number> {
  return inspect(pid, log, async (call) => {
    await call('HeapProfiler.collectGarbage');
    return (await call('Runtime.getHeapUsage')).result.usedSize;
  });
}

/**
 * The part of that which is the program's own objects and strings. V8 goes on compiling for hundreds of rounds, as
 * rarely called functions become hot, and that would hide a slow leak. This takes seconds, and much memory.
 */
export function liveDataOf(pid: number, log: string): Promise<number> {
  return inspect(pid, log, async (call) => {
    const { events } = await call('HeapProfiler.takeHeapSnapshot');
    const { snapshot, nodes } = JSON.parse(events.map(({ chunk = '' }) => chunk).join(''));
    const { node_fields: fields, node_types: types } = snapshot.meta;
    const [type, size] = [fields.indexOf('type'), fields.indexOf('self_size')];
    let bytes = 0;
    for (let at = 0; at < nodes.length; at += fields.length)
      if (!COMPILER_NODES.includes(types[type][nodes[at + type]])) bytes += nodes[at + size];
    return bytes;
  });
}

async function inspect(pid: number, log: string, work: (call: Call) => Promise<number>) {
  const addresses = () => readFileSync(log, 'utf8').match(/(?<=Debugger listening on )ws:\S+/g) ?? [];
  const before = addresses().length;
  await signal('USR1', [pid]);
  await eventually(() => expect(addresses().length).toBeGreaterThan(before), 10_000);
  const socket = new WebSocket(addresses().at(-1)!);
  const next = (event: string) => once(socket, event, { signal: AbortSignal.timeout(120_000) });
  const call = async (method: string, params = {}) => {
    const events: unknown[] = [];
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.id) socket.dispatchEvent(new MessageEvent('reply', { data: message.result }));
      else events.push(message.params);
    };
    socket.send(JSON.stringify({ id: 1, method, params }));
    return { result: (await next('reply'))[0].data, events };
  };
  await next('open');
  const bytes = await work(call);
  // All have the same port, so the inspector must be gone before the next process is asked.
  await Promise.all([next('close'), call('Runtime.evaluate', { expression: CLOSE })]);
  return bytes;
}
