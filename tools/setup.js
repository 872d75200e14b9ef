import { fail, setUpCheckout } from './checkout.js';

await setUpCheckout().catch(fail);
