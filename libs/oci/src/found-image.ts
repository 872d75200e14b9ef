import { invalid } from './documents';
import type { TarFile } from './tar-files';

/** An image in an archive, whose files have been checked against their digests. */
export interface FoundImage {
  names: string[];
  /** Docker's format has no manifest, so one is generated. */
  manifest: TarFile | Buffer;
  config: TarFile;
  layers: TarFile[];
}

export function requireDigest(path: string, actual: string, expected: string): void {
  if (actual !== expected)
    throw invalid(
      `The archive's file ${path} has the wrong digest: it is ${actual}, and should be ${expected}. Save the image again.`,
    );
}

/** Starts a sentence about the image. */
export function titleOf(names: string[]): string {
  return names[0] === undefined ? 'The image' : `The image ${names[0]}`;
}
