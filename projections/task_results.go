package projections

func (WorkerStarted) decide(*decision) error { return nil }
func (RunEnded) decide(*decision) error      { return nil }
func (GitFailed) decide(*decision) error     { return nil }
func (Prepared) decide(*decision) error      { return nil }
func (Examined) decide(*decision) error      { return nil }
func (Mended) decide(*decision) error        { return nil }
func (Staged) decide(*decision) error        { return nil }
func (Verified) decide(*decision) error      { return nil }
func (Landed) decide(*decision) error        { return nil }
func (WayCleared) decide(*decision) error    { return nil }
func (Tidied) decide(*decision) error        { return nil }
