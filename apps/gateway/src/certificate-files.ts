import { readFileSync, unwatchFile, watchFile } from 'node:fs';
import { isPair, type Credential } from '@ebbtide/pki';
import { messageOf } from '@ebbtide/sdk';
import type { Log } from '@ebbtide/service';

/** `files` has the paths of a certificate and of its key. */
export function readPair(files: Credential): Credential {
  return { cert: readFileSync(files.cert, 'utf8'), key: readFileSync(files.key, 'utf8') };
}

/**
 * The two files may be replaced one after the other, so the old pair serves until they match again. Returns a function
 * that stops watching them.
 */
export function reloadOnChange(files: Credential, use: (pair: Credential) => unknown, log: Log): () => void {
  const reload = (): void => {
    try {
      const fresh = readPair(files);
      if (!isPair(fresh)) throw new Error('the key does not match the certificate');
      use(fresh);
      log.info({ file: files.cert }, 'The public certificate was reloaded');
    } catch (error) {
      log.warn(
        { file: files.cert, error: messageOf(error) },
        'The public certificate changed but could not be loaded, so the old one is still used',
      );
    }
  };
  const paths = [files.cert, files.key];
  for (const path of paths) watchFile(path, { persistent: false }, reload);
  return () => paths.forEach((path) => unwatchFile(path, reload));
}
