/** The message identifies the error, since nothing else of it crosses from one gateway replica to another. */
const REFUSED = 'the node could not connect';

/** The error of a dial that reached the node, whose agent then found nothing at the target. */
export function refusedByNode(failure: string): Error {
  return new Error(`${REFUSED}: ${failure.replace(/\W/g, '').slice(0, 32)}`);
}

export function isRefusedByNode(error: unknown): boolean {
  return error instanceof Error && error.message.includes(REFUSED);
}
