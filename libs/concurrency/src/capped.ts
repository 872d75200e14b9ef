/** Passes on the chunks of an untrusted stream, and throws once they exceed `maxBytes`. `what` starts the error. */
export async function* capped(
  chunks: AsyncIterable<Buffer>,
  maxBytes: number,
  what: string,
): AsyncGenerator<Buffer> {
  let bytes = 0;
  for await (const chunk of chunks) {
    if ((bytes += chunk.length) > maxBytes) throw new Error(`${what} is over ${maxBytes} bytes`);
    yield chunk;
  }
}
