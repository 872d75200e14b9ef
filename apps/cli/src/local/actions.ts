import { relative } from 'node:path';
import {
  down,
  INSTALL_ROOT,
  isPackaged,
  LeftRunningError,
  listGuests,
  listProcesses,
  requireSession,
  serve,
  StackFolder,
  untilSupervisorEnds,
  up,
  type DriverName,
  type LocalGuest,
} from '@ebbtide/local-stack';
import { interruption, shellQuote } from '@ebbtide/processes';
import { clientOf, readCa } from '../gateway';
import {
  age,
  withProgress,
  isData,
  print,
  printData,
  progress,
  type Columns,
  type OutputOptions,
} from '../output';
import { runDemoSteps, type DoneStep, type RunningStack } from './demo';

export interface DirOptions {
  dir?: string;
}

export interface UpFlags extends DirOptions, OutputOptions {
  detach?: boolean;
  once?: boolean;
  egress: boolean;
  driver: DriverName;
  bidders: number;
  recordsOnly?: boolean;
  kubernetes?: string;
}

/** The exit status that a shell reports for a command that Ctrl-C ended. */
const INTERRUPTED = 130;

const GUEST_COLUMNS: Columns<LocalGuest> = {
  ID: ({ id }) => id,
  PID: ({ pid }) => pid,
  ADDRESS: ({ address }) => address,
  CPUS: ({ cpus }) => cpus,
  MEMORY: ({ memoryMiB }) => `${memoryMiB}Mi`,
  BIDDER: ({ bidder }) => bidder,
  AGE: ({ startedAt }) => age(startedAt),
  '+REQUESTER': ({ requester }) => requester,
  '+ACCEPT': ({ accept }) => accept,
};

export function runUp(flags: UpFlags): Promise<void> {
  return withStack(flags);
}

export function runDemo(flags: UpFlags): Promise<void> {
  if (flags.bidders === 0)
    throw new Error('--bidders must be at least 1 here, or nobody could rent the pod a node.');
  const out = isData(flags) ? process.stderr : process.stdout;
  return withStack(flags, (stack, signal) => runDemoSteps(stack, signal, out));
}

export function runServe({ dir, kubernetes }: Pick<UpFlags, 'dir' | 'kubernetes'>): Promise<void> {
  return serve(new StackFolder(dir), { signal: interruption(), kubernetes }, ({ url }) =>
    progress(`Serving at ${url}.`),
  );
}

/** Starts the stack, runs `use`, and then waits, detaches or stops it as the flags say. A stack that was already up stays up. */
async function withStack(
  flags: UpFlags,
  use?: (stack: RunningStack, signal: AbortSignal) => Promise<DoneStep[]>,
): Promise<void> {
  const folder = new StackFolder(flags.dir);
  const signal = interruption();
  let ours = false;
  try {
    const started = performance.now();
    const { session, wasUp } = await up(folder, { ...flags, signal });
    ours = !wasUp;
    progress(
      wasUp
        ? `The stack in ${folder.path} is already up.`
        : `The stack is up, after ${((performance.now() - started) / 1_000).toFixed(1)}s.`,
    );
    const gateway = clientOf({ ...session, ca: readCa(session.caFile) });
    const steps = await use?.({ folder, session, gateway }, signal);
    const link = flags.once ? undefined : (await gateway.createLink().catch(() => undefined))?.url;
    printData({ dir: folder.path, url: session.url, console: link, steps }, flags);
    if (flags.once) return;
    progress('');
    if (link) progress(`Open the console, signed in: ${link}`);
    for (const line of nextSteps(flags, folder)) progress(line);
    if (flags.detach || wasUp) return void (ours = false);
    progress('Ctrl-C takes the stack down, and keeps its data.');
    await untilSupervisorEnds(folder, signal);
    // Without a Ctrl-C, another process took the stack down. It may be starting it again, so leave the stack alone.
    ours = signal.aborted;
  } catch (error) {
    if (!signal.aborted || error instanceof LeftRunningError) throw error;
    process.exitCode = INTERRUPTED;
    progress('Interrupted. What was started is stopped again.');
  } finally {
    if (ours) await runDown(flags);
  }
}

function nextSteps({ dir }: DirOptions, folder: StackFolder): string[] {
  const inCheckout =
    relative(process.cwd(), INSTALL_ROOT) === '' ? 'bin/ebb' : shellQuote(`${INSTALL_ROOT}/bin/ebb`);
  const ebb = isPackaged() ? 'ebb' : inCheckout;
  return [
    'Try it:',
    `  eval "$(${ebb} local env${dir ? ` --dir ${shellQuote(folder.path)}` : ''})"`,
    '  ebb cluster create mine --wait',
    '  ebb kubeconfig mine > mine.kubeconfig && export KUBECONFIG=$PWD/mine.kubeconfig',
    '  kubectl run hello --image ebbtide.local/busybox:1 --restart Never --rm -i -- echo hello',
  ];
}

export async function runDown({ dir }: DirOptions): Promise<void> {
  const folder = new StackFolder(dir);
  // Ignore Ctrl-C, since an interrupted `down` would leave processes behind.
  interruption();
  progress(
    (await withProgress('Taking the stack down', down(folder)))
      ? `The stack is down. Its data is in ${folder.path}.`
      : `There is no stack in ${folder.path}.`,
  );
}

export function printEnv({ dir, output }: DirOptions & OutputOptions): void {
  const folder = new StackFolder(dir);
  const session = requireSession(folder);
  const values = {
    EBB_URL: session.url,
    EBB_TOKEN: session.token,
    EBB_CA_FILE: session.caFile,
    EBB_HOST_KUBECONFIG: session.hostKubeconfig,
    EBB_LOCAL_DIR: folder.path,
    EBB_PLC_URL: session.plcUrl,
  };
  if (printData({ ...values, PATH: `${session.binFolder}:${process.env['PATH'] ?? ''}` }, { output })) return;
  for (const [name, value] of Object.entries(values))
    if (value) process.stdout.write(`export ${name}=${shellQuote(value)}\n`);
  process.stdout.write(`export PATH=${shellQuote(session.binFolder)}:"$PATH"\n`);
}

export function printProcesses(flags: DirOptions & OutputOptions): void {
  const folder = new StackFolder(flags.dir);
  print(
    listProcesses(folder),
    flags,
    { NAME: ({ name }) => name, PID: ({ pid }) => pid, '+LOG': ({ name }) => folder.log(name) },
    `No stack is up in ${folder.path}.`,
  );
}

export function printGuests(flags: DirOptions & OutputOptions): void {
  print(listGuests(new StackFolder(flags.dir)), flags, GUEST_COLUMNS, 'No guest is running.');
}
