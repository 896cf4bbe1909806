<!-- The wall that carries the underwater suite's fixtures. Needs rov.xml. -->
<mujoco>
  <worldbody>
    <geom name="wall" type="plane" pos="0.92 0 1.25" xyaxes="0 -1 0 0 0 1" size="2.5 1.25 1"
          material="wall"/>
  </worldbody>
</mujoco>
