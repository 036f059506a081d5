"""Made-up files in the format and proportions of the full MIMIC-III release."""

from pathlib import Path

import duckdb

from lacuna.core.files import file_digest
from lacuna.sources.icu.checksums import PUBLISHED_SUMS
from lacuna.sources.variables import packaged_table

# The full release has 330.7 million chart rows, 27.9 million lab rows and 2.08 million notes.
FULL_CHART_ROWS = 330_712_483
CHART_ROWS_A_STAY, LAB_ROWS_A_STAY, NOTES_A_STAY = 5375, 453, 34
MAPPED_SHARE = {"chartevents": 0.18, "labevents": 0.11}  # as in the demo
WORDS_A_NOTE = 280

_STAYS = """
CREATE MACRO draw(n, salt) AS (hash(n, salt) % 1000003) / 1000003;
CREATE TABLE stays AS SELECT
    n, 200000 + n AS stay, 100000 + n - (draw(n, 1) < 0.05 AND n > 0)::INT AS admission,
    admission - 100000 AS subject, draw(n, 2) < 0.09 AS moved,
    TIMESTAMP '2100-01-01' + to_minutes((draw(admission, 3) * 5e7)::BIGINT + 20000 * (n % 2))
        AS intime,
    (60 * exp(2.3 + 3.3 * draw(n, 4)))::BIGINT AS minutes,  -- 10 h to 11 days
    intime + to_minutes(minutes) AS outtime
FROM range({stays}) AS r(n);
"""
_TABLES = {
    "PATIENTS": """
        SELECT subject AS ROW_ID, subject AS SUBJECT_ID, if(subject % 2, 'F', 'M') AS GENDER,
            min(intime) - to_years(if(draw(subject, 5) < 0.05, 300, 20 + subject % 69)::INT) AS DOB,
            NULL AS DOD, NULL AS DOD_HOSP, NULL AS DOD_SSN, 0 AS EXPIRE_FLAG
        FROM stays GROUP BY subject""",
    "ADMISSIONS": """
        SELECT admission AS ROW_ID, subject AS SUBJECT_ID, admission AS HADM_ID,
            min(intime) AS ADMITTIME, max(outtime) + INTERVAL 3 DAY AS DISCHTIME,
            if(admission % 9 = 0, DISCHTIME, NULL) AS DEATHTIME, 'EMERGENCY' AS ADMISSION_TYPE,
            'EMERGENCY ROOM ADMIT' AS ADMISSION_LOCATION, 'HOME' AS DISCHARGE_LOCATION,
            'Medicare' AS INSURANCE, 'SINGLE' AS MARITAL_STATUS, 'WHITE' AS ETHNICITY,
            'DIAGNOSIS ' || admission % 97 AS DIAGNOSIS,
            (admission % 9 = 0)::INT AS HOSPITAL_EXPIRE_FLAG
        FROM stays GROUP BY admission, subject""",
    "ICUSTAYS": """
        SELECT n AS ROW_ID, subject AS SUBJECT_ID, admission AS HADM_ID, stay AS ICUSTAY_ID,
            'carevue' AS DBSOURCE, 'MICU' AS FIRST_CAREUNIT, 'MICU' AS LAST_CAREUNIT,
            52 AS FIRST_WARDID, 52 + moved::INT AS LAST_WARDID, intime AS INTIME,
            outtime AS OUTTIME, minutes / 1440 AS LOS
        FROM stays""",
    "CHARTEVENTS": """
        SELECT i AS ROW_ID, subject AS SUBJECT_ID, admission AS HADM_ID, stay AS ICUSTAY_ID,
            item AS ITEMID, charted AS CHARTTIME, charted + to_minutes(i % 50) AS STORETIME,
            14000 + i // 300 % 900 AS CGID, coalesce(reading::VARCHAR, 'Not applicable') AS VALUE,
            reading AS VALUENUM, if(reading IS NULL, NULL, 'mmHg') AS VALUEUOM, NULL AS WARNING,
            NULL AS ERROR, NULL AS RESULTSTATUS, 'NotStopd' AS STOPPED
        FROM chartevents""",
    "LABEVENTS": """
        SELECT i AS ROW_ID, subject AS SUBJECT_ID, if(i % 5 = 0, NULL, admission) AS HADM_ID,
            item AS ITEMID, charted AS CHARTTIME, reading::VARCHAR AS VALUE, reading AS VALUENUM,
            'mg/dL' AS VALUEUOM, if(i % 3 = 0, 'abnormal', NULL) AS FLAG
        FROM labevents""",
    "NOTEEVENTS": f"""
        SELECT i AS ROW_ID, subject AS SUBJECT_ID, admission AS HADM_ID,
            (intime + to_minutes((2 * minutes * draw(i, 6))::BIGINT))::DATE AS CHARTDATE,
            CHARTDATE + to_minutes(i % 1440) AS CHARTTIME, CHARTTIME AS STORETIME,
            ['Nursing/other', 'Radiology', 'Physician ', 'ECG', 'Discharge summary'][i % 5 + 1]
                AS CATEGORY,
            'Report' AS DESCRIPTION, NULL AS CGID, NULL AS ISERROR,
            array_to_string([
                'term' || (5000 ** draw(i, w))::INT || if(w % 12 = 0, E', "seen"\\n', '')
                FOR w IN range({WORDS_A_NOTE})
            ], ' ') AS TEXT
        FROM range({{stays}} * {NOTES_A_STAY}) AS r(i) JOIN stays ON n = i // {NOTES_A_STAY}""",
}


def write_release(folder: Path, chart_rows: int) -> None:
    stays = -(-chart_rows // CHART_ROWS_A_STAY)
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        database.execute(_STAYS.format(stays=stays))
        _define_events(database, "chartevents", chart_rows, CHART_ROWS_A_STAY)
        _define_events(database, "labevents", stays * LAB_ROWS_A_STAY, LAB_ROWS_A_STAY)
        for name, query in _TABLES.items():
            rows = database.sql(query.format(stays=stays))
            texts = [c for c, t in zip(rows.columns, rows.types, strict=True) if t == "VARCHAR"]
            quoted = ", ".join(texts)
            header = ",".join(f'"{column}"' for column in rows.columns)
            database.execute(
                f"COPY rows TO ? (HEADER false, PREFIX ?, SUFFIX E'\\n', FORCE_QUOTE ({quoted}))",
                [str(folder / f"{name}.csv.gz"), header + "\n"],
            )
    sums = [f"{file_digest(file)} {file.name}\n" for file in folder.glob("*.gz")]
    (folder / PUBLISHED_SUMS).write_text("".join(sums))


def _define_events(database: duckdb.DuckDBPyConnection, table: str, rows: int, a_stay: int) -> None:
    """Rows spread evenly over each stay; the mapped ones hold plausible values."""
    items, variables = packaged_table("icu/mimic3.csv"), packaged_table("simulated.csv")
    items = items[(items["table"] == table) & (items["unit"] == "")]
    normal = items["variable"].map(variables["normal"]).fillna(10)
    database.execute(f"""
        CREATE VIEW {table} AS SELECT i, subject, admission, stay,
            draw(i, 7) < {MAPPED_SHARE[table]} AS mapped, 1 + hash(i) % {len(items)} AS which,
            if(mapped, {items.index.astype(int).tolist()}[which::INT], 10000 + hash(i) % 3000)
                AS item,
            intime + to_minutes(minutes * (i % {a_stay}) // {a_stay} // 15 * 15) AS charted,
            if(mapped OR i % 2 = 0,
                round({normal.tolist()}[which::INT] * (0.95 + 0.06 * draw(i, 8)), 1), NULL)
                AS reading
        FROM range({rows}) AS r(i) JOIN stays ON n = i // {a_stay}""")
