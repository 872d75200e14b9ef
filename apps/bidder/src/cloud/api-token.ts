import { readText } from '../config-file';

export const TOKEN_VARIABLE = 'EBB_BIDDER_DIGITALOCEAN_TOKEN';

const TOKEN = /^[!-~]{1,1024}$/;
const TOKEN_HINT = 'must hold only the token: at most 1024 characters of ASCII, with no spaces';

/**
 * A function that reads the cloud's API token, so that printing the settings never shows it, and a new token in the
 * file needs no restart. No error quotes the token or the path, which may be a token that was put in the wrong place.
 */
export function tokenReader(source: { file: string; place: string } | { variable: string }): () => string {
  return () => {
    try {
      const token = ('file' in source ? readText(source.file) : source.variable).trim();
      if (TOKEN.test(token)) return token;
      throw new Error(TOKEN_HINT);
    } catch (cause) {
      const subject = 'file' in source ? `${source.place} names a file that` : TOKEN_VARIABLE;
      throw new Error(`${subject} ${(cause as Error).message}`, { cause });
    }
  };
}
