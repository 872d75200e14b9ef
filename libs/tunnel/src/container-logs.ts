// On a stream to the agent's `containerLogs` service, the gateway writes one `OutputRequest` a line, and the agent
// answers each with one line, a list of `ContainerOutput`.

export interface OutputRequest {
  /** `key` is `<pod uid>/<container>/<restart count>`. Without a cursor, the output is read from its start. */
  containers: { key: string; cursor?: string }[];
  /** How many of a container's last bytes are of interest. */
  tailBytes: number;
  /** The most bytes that the answer may have of one container, and of all together. */
  maxBytesEach: number;
  maxBytes: number;
}

/** What a container has printed since the cursor. A container that has printed nothing is left out. */
export type ContainerOutput =
  | {
      key: string;
      cursor: string;
      base64: string;
      /** Whether some output between the request's cursor and these bytes is left out. */
      skipped: boolean;
    }
  | { key: string; tooLarge: true };
