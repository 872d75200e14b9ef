import { EbbtideError } from '@ebbtide/sdk';
import { Decrypter, Encrypter } from 'age-encryption';

export type Bytes = AsyncIterable<Uint8Array>;

/** Far more than any real header has. The age library would otherwise read without limit to find the header's end. */
const MAX_HEADER_BYTES = 1 << 20;
const MAGIC = 'age-encryption.org/v1\n';

// A key is a private key in age's format. Its public half, which age calls a recipient, can encrypt but not decrypt.
export { generateX25519Identity as generateKey, identityToRecipient as recipientOf } from 'age-encryption';

export async function* encrypt(plain: Bytes, recipient: string): AsyncGenerator<Uint8Array> {
  let sealed: ReadableStream<Uint8Array>;
  try {
    const encrypter = new Encrypter();
    encrypter.addRecipient(recipient);
    sealed = await encrypter.encrypt(ReadableStream.from(plain));
  } catch {
    throw new EbbtideError('invalid', 'recipient must be an age public key.');
  }
  yield* sealed;
}

/** Each piece is authenticated before it is yielded, but truncation is detected only at the end of the stream. */
export async function* decrypt(sealed: Bytes, key: string): AsyncGenerator<Uint8Array> {
  let start = '';
  let opened = false;
  let readFailure: unknown;
  async function* watched(): AsyncGenerator<Uint8Array> {
    let count = 0;
    try {
      for await (const chunk of sealed) {
        start += Buffer.from(chunk.subarray(0, MAGIC.length - start.length)).toString('latin1');
        if (!opened && count > MAX_HEADER_BYTES) return;
        count += chunk.length;
        yield chunk;
      }
    } catch (error) {
      readFailure = error;
      throw error;
    }
  }
  const decrypter = new Decrypter();
  decrypter.addIdentity(key);
  const source = watched();
  try {
    const plain = await decrypter.decrypt(ReadableStream.from(source));
    opened = true;
    yield* plain;
  } catch (error) {
    throw readFailure ?? new EbbtideError('invalid', causeOf(error, start));
  } finally {
    await source.return(undefined);
  }
}

function causeOf(error: unknown, start: string): string {
  if (start === '') return 'The backup is empty.';
  if (start === `${MAGIC.trim()}\r`)
    return 'The backup was altered: its line ends were converted. Copy it as a binary file.';
  if (!MAGIC.startsWith(start)) return 'This is not a backup, or its start was altered.';
  return /no identity matched/.test(String(error))
    ? 'The backup was made with another key, or its start was altered.'
    : 'The backup is truncated or was altered.';
}
