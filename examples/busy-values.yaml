# The chart's default CPU requests suit a hosting cluster whose cores may fill up, so this file changes no value.
# small-values.yaml has lower requests.
{}
