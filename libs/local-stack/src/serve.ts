import { existsSync } from 'node:fs';
import { allOf } from '@ebbtide/concurrency';
import { writeState } from '@ebbtide/files';
import { SERVICES } from '@ebbtide/sdk';
import { readSettings } from '@ebbtide/settings';
import { isListening } from '@ebbtide/sockets';
import { say, withLock } from '@ebbtide/toolchain';
import { createCgroups } from './cgroups';
import { readSession, type StackSession } from './credentials';
import { stopEverything } from './down';
import type { StackFolder } from './folder';
import { filesForUsers, prepareFolder, startDependencies, type StartContext } from './start-steps';
import { requirePublicPorts } from './public-ports';
import { publicSettings } from './public-settings';
import { launch, startSupervisor, untilSupervisorEnds } from './supervision';
import { bringUp, LeftRunningError, type UpOptions } from './up';

/**
 * Runs a single-host installation: the local stack at a public address, without its own PLC, PDS and bidders. It
 * needs no root. It runs until the signal aborts, and releases no nodes then, so that tenants keep theirs across a
 * restart.
 */
export async function serve(
  folder: StackFolder,
  { signal, kubernetes }: Pick<UpOptions, 'signal' | 'kubernetes'>,
  onUp: (session: StackSession) => void,
): Promise<void> {
  const passed = publicSettings(process.env);
  if (readSession(folder)) throw new Error(`The stack in ${folder.path} is already up.`);
  try {
    const options = { bidders: 0, egress: false, signal, kubernetes };
    const { session } = await bringUp(folder, options, (context) => start(context, passed));
    onUp(session);
  } catch (error) {
    if (signal.aborted && !(error instanceof LeftRunningError)) return;
    throw error;
  }
  await untilSupervisorEnds(folder, signal);
  const wasKilled = await withLock(`stack ${folder.path}`, async () => {
    // If `down` stopped the supervisor, it has also removed the session file by now.
    const isLeft =
      existsSync(folder.run('session.json')) &&
      (signal.aborted || folder.supervisor('user').pid() === undefined);
    if (isLeft) await stopEverything(folder);
    return isLeft && !signal.aborted;
  });
  if (wasKilled) throw new Error(`The supervisor ended. See ${folder.log('user-supervisor')}.`);
}

async function start(context: StartContext, passed: Record<string, string>): Promise<StackSession> {
  const { folder, processes, signal } = context;
  const { publicUrl: url, listen, tlsCa } = readSettings(passed, ['publicUrl', 'listen', 'tlsCa']);
  await requirePublicPorts(passed);
  const ingressDomain = passed['EBBTIDE_INGRESS_DOMAIN'];
  const publicHost = new URL(url).hostname.replace(/^\[|\]$/g, '');
  const nodeFiles = await prepareFolder(context, { publicHost, ingressDomain });
  startSupervisor(folder, 'user');
  createCgroups(folder);
  say('Starting etcd, the hosting API server, NATS and the vault');
  const hasOwnCertificate = !passed['EBBTIDE_TLS_CERT'];
  const settings = {
    ...(await startDependencies(context, passed)),
    ...processes.settings(nodeFiles),
    ...(hasOwnCertificate && processes.ownCertificate()),
    ...(ingressDomain && processes.ownIngressCertificate()),
    ...passed,
  };
  say('Starting the services');
  const isReady = (name: string): (() => Promise<boolean>) | undefined =>
    name === 'gateway' ? () => isListening(listen) : undefined;
  await allOf(
    SERVICES.map((name) => launch(folder, 'user', processes.service(name, settings), signal, isReady(name))),
  );
  const files = filesForUsers(context);
  const privateCa = hasOwnCertificate ? files.caFile : (tlsCa && passed['EBBTIDE_TLS_CA']) || '';
  const caFile = passed['EBBTIDE_ACME_HOST'] === publicHost ? '' : privateCa;
  const session = { url, token: '', account: '', ...files, caFile, bidders: 0, egress: false };
  writeState(folder.run('session.json'), session);
  return session;
}
