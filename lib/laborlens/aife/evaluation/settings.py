"""Settings of gold sets and of the comparison of methods."""

from laborlens.runtime.settings import Listed, Settings, setting


class DrawSettings(Settings):
    calibration: int = setting(500, "postings for the calibration set, spread evenly over the years", ge=0, le=50_000)
    evaluation: int = setting(500, "others for the evaluation set", ge=1, le=50_000)


class BaselineSettings(Settings):
    keywords: str | None = setting(None, "file with a term on each line; by default our dictionary of AI terms")
    indices: Listed[str] = setting([], "files of exposure by occupation: Felten's, Webb's, Eloundou's or your own")
    crosswalks: Listed[str] = setting([], "files that link occupations.taxonomy to their codes")
    zero_shot: str | None = setting(None, "model at teacher.url to ask with a plain prompt; by default the teacher")
    zero_shot_usd: tuple[float, float] | None = setting(None, "[input,output] prices of a million of its tokens")
    encoder: str | None = setting(None, "a second encoder to train and cut at 512 tokens, such as BERT")
    labels: Listed[str] = setting([], "files with any other method's labels of the evaluation postings")


class ComparisonSettings(Settings):
    resamples: int = setting(2000, "of the paired bootstrap", ge=100, le=20_000)
    usd_per_hour: float | None = setting(None, "price of one scoring worker, for the cost of local methods", ge=0)


class TrueFirms(Settings):
    file: str | None = setting(None, "employer names, each with the id of its true firm")
    name: str | None = setting(None, "its column of names")
    id: str | None = setting(None, "its column of ids")
