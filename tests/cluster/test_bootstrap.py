import laborlens


def test_the_whole_student_is_refitted_in_each_replicate(shared_ray, small_demo, tmp_path):
    settings = small_demo | {"economy.firms": 50, "economy.labels": 300, "effects.checks": [], "forecast.tft.epochs": 1}

    run = laborlens.run("demo", out=tmp_path, **settings, bootstrap={"replicates": 2, "student": "whole"})
    drawn = run["replicates"].query("model == 'split_sample' and outcome == 'routine'")
    assert drawn.estimate.nunique() == 2 and "refitting the whole student" in (run.results / "effects.md").read_text()
    assert not list(tmp_path.glob("stages/replicates-*/student"))
