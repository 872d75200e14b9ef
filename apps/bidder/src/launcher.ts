import type { HostPort } from '@ebbtide/sockets';
import type { Driver, Launch } from './driver';

export type LocalLaunch = Omit<Launch, 'files'> & { files: Record<string, string>; bridge: string };

/**
 * One way to boot guests on this machine. A running guest needs no launcher, because it is found, checked and ended
 * through its state folder.
 */
export interface Launcher extends Pick<Driver, 'whyUnsupported'> {
  reserveDisk(id: string, diskMiB: number): Promise<void>;
  /** Resolves once the guest has started and is attached to the bridge. After a failure, ending the guest cleans up. */
  boot(launch: LocalLaunch): Promise<void>;
}

/** Where on the host a launcher runs its guests. */
export interface Site {
  guestsDir: string;
  /** Where guests ask for their tokens, on the bridge. */
  issuer: HostPort;
}
