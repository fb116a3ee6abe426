"""Results as a DuckDB database: one row a measurement, cleaned up and corrected.

The view `results` holds the selected rows. The view `context` holds all rows, with the column `selected`.

| column | meaning |
|---|---|
| `id` | the row's place in the files, and its key in `details` |
| `key` | a hash of what was measured and when. Unlike `id`, it breaks ties alike in any order of files |
| `country`, `network` | `IR` and `AS58224`; `ZZ` and `AS0` if unknown |
| `network_name`, `resolver` | the network's name and the resolver's network; empty if unknown |
| `site`, `url`, `test_name`, `is_app` | an app's name is its `site`, and its `url` is usually empty |
| `time`, `day` | in UTC; never after OONI received the row; NULL if unreadable or in the future |
| `slot` | the time in steps of ten minutes. With `run`, the key of the table `run_slots` |
| `run` | a hash of the network and the `run_id`; else the `report_id`; else, without `has_run`, the day |
| `device` | a hash of the `probe_key`, or NULL |
| `probe` | one witness: the device or, where that is unknown, the network, resolver and hour |
| `from_ooni` | the row has an id that OONI gave it |
| `is_copy` | a further upload, or a run's fourth try of a URL in a day. It counts, but is no evidence |
| `verdict` | the result's verdict, or the label's where there is one |
| `outcome` | the verdict, or `connection_failing`, which the detector undoes where many probes fail alike |
| `mechanism`, `failure`, `rule`, `extent` | empty if there is none |
| `silent` | nothing answered, as when the probe's own connection fails |
| `impostor` | a hash of the address or the certificate's issuer that stood in for the site, or NULL |
| `unproven` | the probe failed, but with no control or at a failing resolver |
| `labelled` | a label decides the verdict |
| `model_version`, `fingerprints_version` | `unknown` and `none` if the result names none |

Text columns may be ENUMs, so cast them to VARCHAR to join them with other text. Hashes can differ between
versions of DuckDB: do not store them. Wide text stays on disk, in the view `details`: `id`, `report_id`,
`measurement_uid`, `input`, `measurement_start_time`, `reason`, `probability`, `address`,
`certificate_issuer`, `redirect_host`, `page_template` and `fingerprint`. Each query of it reads the files
again, so ask for all rows at once, as `Database.measurements` does.
"""

from blocksight.analysis.database.counts import OUTCOMES, Counts
from blocksight.analysis.database.load import open_results
from blocksight.analysis.database.queries import Database, MeasurementDetails

__all__ = ["OUTCOMES", "Counts", "Database", "MeasurementDetails", "open_results"]
