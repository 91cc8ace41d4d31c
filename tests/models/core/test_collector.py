import gc

from rbfcast.core.collector import paused_gc


def test_the_collector_is_resumed_though_another_thread_resumes_it_just_as_a_pause_begins(monkeypatch):
    other = paused_gc()
    other.__enter__()
    is_enabled = gc.isenabled

    def look_and_let_the_other_end():
        seen = is_enabled()
        other.__exit__(None, None, None)
        return seen

    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", look_and_let_the_other_end)
        with paused_gc():
            pass
    assert gc.isenabled()


def test_a_pause_inside_another_does_not_end_it():
    with paused_gc():
        with paused_gc():
            pass
        assert not gc.isenabled()
    assert gc.isenabled()
