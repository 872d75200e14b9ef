import { it } from '@jest/globals';
import { lastNightsJob, lastWords } from '../logs/scenarios';
import { Hosted } from '../support/hosted';

const hosted = await Hosted.open();

it("keeps a failed Job's output and exit code while its cluster sleeps, and erases them with the cluster", () =>
  lastNightsJob(hosted));

it('keeps what pods print as a hibernation and `down` stop them', () => lastWords(hosted));
