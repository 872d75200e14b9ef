import { decodeOptions } from '@ipld/dag-cbor';
import { decodeFirst, Tokenizer, type Token } from 'cborg';

/** A commit has a few thousand at most. Without a limit, one value could decode to millions of objects. */
const MAX_TOKENS = 20_000;

/** Decodes the first DAG-CBOR value of untrusted bytes, and returns it with the bytes that follow. */
export function decodeLimited(data: Uint8Array): [unknown, Uint8Array] {
  return decodeFirst(data, { ...decodeOptions, tokenizer: new LimitedTokenizer(data, decodeOptions) });
}

class LimitedTokenizer extends Tokenizer {
  private count = 0;

  override next(): Token {
    if (++this.count > MAX_TOKENS) throw new Error('The value has too many parts.');
    return super.next();
  }
}
