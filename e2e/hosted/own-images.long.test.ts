import { Hosted } from '../support/hosted';
import { loadReplaceAndDelete } from '../images/own-images';
import { lane } from '../support/lanes';

const it = lane(await Hosted.open(), 'own-images', '--hold', '10m', '--max-nodes', '1');

it('runs a loaded image, takes a new one under its tag, and deletes it', loadReplaceAndDelete);
