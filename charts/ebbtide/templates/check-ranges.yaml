{{- /* The services refuse these ranges too, but only once they have been installed. */ -}}
{{- $given := merge (deepCopy (.Values.settings | default dict)) (dict "POD_RANGE" "10.128.0.0/12" "SERVICE_RANGE" "10.96.0.0/16" "NODE_RANGE" "10.127.0.0/16" "MARKET_ADVERTISE_ADDRESS" "10.126.0.1") }}
{{- $seen := list }}
{{- range $name := list "POD_RANGE" "SERVICE_RANGE" "NODE_RANGE" "MARKET_ADVERTISE_ADDRESS" }}
{{- $parts := append (splitList "/" (index $given $name)) "32" }}
{{- $named := printf "settings.%s (%s)" $name (index $given $name) }}
{{- $first := 0 }}
{{- range splitList "." (first $parts) }}{{ $first = add (mul $first 256) (atoi .) }}{{ end }}
{{- $size := 1 }}
{{- range until (int (sub 32 (atoi (index $parts 1)))) }}{{ $size = mul $size 2 }}{{ end }}
{{- if mod $first $size }}
{{- fail (printf "%s must be written with the first address of the range." $named) }}
{{- end }}
{{- /* The address of every cluster's metrics API, 10.127.255.54, is never given to a node. */ -}}
{{- $metrics := add (mul 10 16777216) (mul 127 65536) (mul 255 256) 54 }}
{{- if and (has $name (list "POD_RANGE" "SERVICE_RANGE")) (le $first $metrics) (lt $metrics (add $first $size)) }}
{{- fail (printf "%s must not contain 10.127.255.54, the address of the metrics API." $named) }}
{{- end }}
{{- range $seen }}
{{- if and (lt $first .end) (lt .first (add $first $size)) }}
{{- fail (printf "%s must not overlap %s." .named $named) }}
{{- end }}
{{- end }}
{{- $seen = append $seen (dict "named" $named "first" $first "end" (add $first $size)) }}
{{- end }}
